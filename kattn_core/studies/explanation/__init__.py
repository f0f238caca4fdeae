"""Why a name got its tag: each link's share of the margin."""
