"""The error of half precision against float32, on the best device present: `precision.py DATA [SENTENCES]`."""

import sys

import numpy as np

import kattn_core as kattn

corpus = kattn.read_corpus(sys.argv[1]).select(sample=int(sys.argv[2]) if sys.argv[2:] else 100)
scores = {}
for precision in ("float32", "bfloat16", "float16"):
    scan = kattn.scan(kattn.load_model("starter", precision=precision), corpus)
    scores[precision] = [scan.heatmap(name).values()[1] for name in scan.manifest.patterns]
    errors = [rounded - exact for rounded, exact in zip(scores[precision], scores["float32"], strict=True)]
    cell, instance = max(np.abs(e.mean(axis=0)).max() for e in errors), max(np.abs(e).max() for e in errors)
    print(f"{precision}: largest error {cell:.4f} in a heatmap's cell, {instance:.4f} in one instance", flush=True)
