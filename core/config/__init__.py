"""The typed settings of a run, and the registries of the components that they select."""
