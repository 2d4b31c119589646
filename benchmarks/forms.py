"""Which syntactic forms of hand-written pl kernels no generated program has, by the number of files that use each.

python benchmarks/forms.py FOLDER [--count 2000]

FOLDER has Python files, such as the models of pypto-lib. A form is a kind of node in one place of its parent.
"""

import argparse
import ast
from collections import Counter
from pathlib import Path

from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.emit.module import bare_text
from fuzzgen.generate.rewrites.sites import Source
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.targets.registry import TARGETS

PL = TARGETS["pl"]


def forms_in(text):
    nodes = (node for function in Source(text, PL).functions for node in ast.walk(function.node))
    return {
        f"{type(child).__name__} as {type(node).__name__}.{field}"
        for node in nodes
        for field, value in ast.iter_fields(node)
        for child in (value if isinstance(value, list) else [value])
        if isinstance(child, ast.AST) and not isinstance(child, ast.expr_context)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=2000)
    arguments = parser.parse_args()
    texts = (path.read_text(encoding="utf-8") for path in sorted(arguments.folder.rglob("*.py")))
    written, config = Counter(form for text in texts for form in forms_in(text)), load_config("all", PL)
    programs = (generate(*config.place(number), PL) for number in range(arguments.count))
    generated = {form for program in programs for form in forms_in(bare_text(program))}
    print(f"{arguments.count} cases have {len(written.keys() & generated)} of the {len(written)} forms. They lack:")
    for form, files in written.most_common():
        if form not in generated:
            print(f"{files:5} {form}")


if __name__ == "__main__":
    main()
