"""Why a model gave an answer: each link's share of its margin."""
