# conda-forge's compiler adds its own prefix as an RPATH to everything that it links.
file(RPATH_REMOVE FILE "${FILE}")
