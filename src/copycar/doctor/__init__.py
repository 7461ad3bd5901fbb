"""What is wrong with the data, and what a model really learnt."""
