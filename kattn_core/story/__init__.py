"""How a model reads a name, told step by step from the results of the studies. It measures nothing of its own."""
