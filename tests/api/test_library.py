"""libheadrace.so.0 as a whole."""

import re
import subprocess

from tests.support.paths import BUILD, ROOT

LIBRARY = BUILD / "libheadrace.so.0"


def test_exports_exactly_what_the_headers_declare() -> None:
    headers = "".join(path.read_text() for path in ROOT.glob("include/headrace/*.h"))
    declared = set(re.findall(r"^HR_PUBLIC [^(]*\b(hr_\w+)\(", headers, re.MULTILINE))
    listing = subprocess.check_output(["nm", "-D", "--defined-only", "-j", LIBRARY], text=True)
    assert "hr_version" in declared
    assert set(listing.split()) == declared


def test_the_headers_stand_alone_in_strict_c() -> None:
    headers = sorted(ROOT.glob("include/headrace/*.h"))
    assert headers
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", f"-I{ROOT / 'include'}"]
    subprocess.run(["cc", *flags, *headers], check=True)
