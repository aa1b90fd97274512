"""Template registration with missing parts, after Vidal et al. 2009. See docs/organs.md."""
