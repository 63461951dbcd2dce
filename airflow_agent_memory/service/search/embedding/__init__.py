"""Search by meaning: the embedding models, and making the embeddings of notes."""
