import ast
from collections import Counter
from pathlib import Path

import kattn_core


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in Path(kattn_core.__file__).parent.rglob("*.py"))
    classes = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert classes["Span"] == 1 and [name for name, count in classes.items() if count > 1] == []
