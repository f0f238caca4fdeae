"""KATTN_HOME: whole writes, versions, and whose each thing is."""
