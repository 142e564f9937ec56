"""Terms, optimisers and samplers over a dict of arrays. Nothing here knows of meshes."""
