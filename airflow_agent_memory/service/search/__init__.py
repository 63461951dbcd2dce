"""Search and the prompt block, with the indexes and embeddings behind them."""
