"""SenseModel: from encoded words to a sense, a new-sense decision and ranked hypernyms."""
