"""Every function that the public headers declare is one that a program can link."""

import json
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXDestructorDecl", "CXXConversionDecl"}
SCOPES = {"NamespaceDecl", "CXXRecordDecl", "FriendDecl"}


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def documents_in(text):
    decoder = json.JSONDecoder()
    start = text.find("{")
    while start >= 0:
        document, end = decoder.raw_decode(text, start)
        yield document
        start = text.find("{", end)


def functions_in(node):
    """The linker's name for each function outside a template, and whether the header defines it."""
    if node["kind"] in FUNCTIONS and "mangledName" in node:
        has_body = any(inner.get("kind") == "CompoundStmt" for inner in node.get("inner", []))
        needs_none = any(
            node.get(key) for key in ("isImplicit", "pure", "explicitlyDefaulted", "explicitlyDeleted")
        )
        yield node["mangledName"], has_body or needs_none
    elif node["kind"] in SCOPES:
        for inner in node.get("inner", []):
            yield from functions_in(inner)


def test_every_public_declaration_links(levin):
    clang = shutil.which("clang++-22") or "clang++"
    dump = ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=levin"]
    tree = output_of(
        clang, "-std=c++20", "-fsyntax-only", *dump, "-I", ROOT / "include", ROOT / "include/levin/levin.hpp"
    )
    functions = [function for document in documents_in(tree) for function in functions_in(document)]
    declared = {name for name, _ in functions} - {name for name, is_defined in functions if is_defined}
    library = levin.path.parent / "lib/liblevin.so"
    exported = set(output_of("nm", "--dynamic", "--defined-only", "--just-symbols", library).split())
    assert len(declared) > 300
    assert sorted(declared - exported) == []
