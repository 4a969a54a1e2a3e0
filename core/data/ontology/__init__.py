"""Published ontologies: OBO, OWL and SKOS files, plain or compressed."""
