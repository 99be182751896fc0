"""Regular expressions, against RE2. Patterns are inputs, so that one trace serves them all."""

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle
from tests.device.kernels.test_parse_example import strings

LETTERS = [*"aaabbABkK1_ \n\t\v-.é", "É", "\u017f", "\u212a", "Ж", "中", "😀", "\0"]
STRAY = [
    b"\xff",
    b"\x80",
    b"\xc3",
    b"\xe2\x82",
    b"\xe0\x80\x80",
    b"\xed\xa0\x80",
    b"\xf4\x90\x80\x80",
]
ATOMS = r"""
    a a a b b k . \x20 é 中 \d \D \s \S \w \W \n \. \x41 \x{416} \101 \C \Qa.\E
    \pL \PL \p{Lu} \p{^Han} \pN [ab] [^a] [^\s\d] [a-zé] [[:upper:]_] [[:^alpha:]] [^\pL] []-] [\W]
    [^\x00-\x7f] ^ $ \b \B \A \z
"""
REPEATS = ["*", "+", "?", "*?", "+?", "??", "{2}", "{0,2}", "{2,}", "{1,3}?"]
OPENINGS = ["(", "(", "(?:", "(?i:", "(?s:", "(?m:", "(?U:", "(?P<n>", "((?i)", "(?-i:"]


def random_pattern(rng, depth=0):
    def item():
        nested = depth < 2 and rng.random() < 0.3
        text = f"{rng.choice(OPENINGS)}{random_pattern(rng, depth + 1)})" if nested else None
        return (text or rng.choice(ATOMS.split())) + (
            rng.choice(REPEATS) if rng.random() < 0.4 else ""
        )

    choices = range(rng.choice([1, 1, 2, 3]))
    return "|".join("".join(item() for _ in range(rng.choice([0, 1, 1, 2, 2, 3]))) for _ in choices)


def random_texts(rng):
    """ASCII, other valid UTF-8 and invalid UTF-8, which take different paths."""
    valid = [letter.encode() for letter in LETTERS]
    alphabets = [[piece for piece in valid if piece.isascii()], valid, valid + STRAY]
    return strings(
        [
            b"".join(pieces[i] for i in rng.integers(len(pieces), size=rng.integers(10)))
            for pieces in alphabets * 10
        ]
    )


def everything(texts, pattern, rewrite):
    return [
        tf.raw_ops.RegexFullMatch(input=texts, pattern=pattern),
        tf.raw_ops.RegexReplace(input=texts, pattern=pattern, rewrite=rewrite),
        tf.raw_ops.RegexReplace(
            input=texts, pattern=pattern, rewrite=rewrite, replace_global=False
        ),
    ]


def check_all(texts, patterns, rewrite=r"<\0>"):
    return oracle.check_each(everything, [(texts, pattern, rewrite) for pattern in patterns])


@pytest.mark.parametrize("seed", range(2))
def test_random_patterns(seed):
    rng = np.random.default_rng(seed)
    patterns = [rng.choice(["", "", "(?i)", "(?m)"]) + random_pattern(rng) for _ in range(150)]
    # The empty groups make sure that there are two to name.
    outcomes = check_all(random_texts(rng), [f"(?:{p})()()" for p in patterns], r"<\0|\1|\2>")
    assert not any(isinstance(outcome, oracle.Failure) for outcome in outcomes)


def test_random_syntax_is_taken_or_refused_alike():
    rng = np.random.default_rng(0)
    pieces = [*r"()[]{}\\\\^$|*+?-,:<>=!01278abdpPxQEiz", "(?", "[:", ":]", "{1}", "alpha", "é"]
    patterns = ["".join(rng.choice(pieces, rng.integers(1, 7))) for _ in range(400)]
    check_all(strings([b"a{1},b-[]:0", b"", "é\n<p>".encode()]), patterns)


def test_corners_of_the_syntax():
    patterns = r"""
        a** a*+ a{2}{3} a{1000} a{1001} (a{40}){25} (a{40}){26} a{2,1} a{,2} a{01} a{1000000000} {1}
        (?=a) (?!a) (?<=a) (?<!a) (?>a) (?#a) (?P=n) (?P<>a) (?<é>a) (?P<a-b>a) (?) (?-) (?i-) (?x)
        a(?i)* (a(?i)b|c)k (a)\1 \8 \18 \0 \777 \Z \G \K \R \h \e \cA \_ \é \x4 \x{} \x{110000}
        \x{d800} [\b] [a-\d] [\d-a] [b-a] [^] [[:foo:]] [[:alpha] [[.a.]] [:alpha:] [^\s\S] \Qa \E
        \p{Greek} \p{greek} \p{Grek} \p{Any} \P{^Any} \pC \p{Cn} \p{LC} \p{L&} \p{Unknown} \p{ \p
        (?i)\W (?i)[^k] (?i)[[:lower:]] (?i)\P{Lu} (?i)ß (?i)ǅ (?i)\x{131} (a*)* (a*)+ (|a)* (|a)+
        (?:a?)+ (?:a*?)* (?m)^ (?m)$ a$ \s (a)(b)(c)?(d)?(e)?(f)?(g)?(h)?(i)?(j)?(k)?
    """
    texts = ["aab\n", "a{,2}a{01}", "aBCk\u212a\u017f", "ßẞssǄǆ\u0131İiI", "λǿ\v\0\u0378_"]
    check_all(
        strings([*(text.encode() for text in texts), *STRAY]), [*patterns.split(), b"\xff", ""]
    )


def test_rewrites():
    rewrites = ["", r"\\", r"\1\1", r"[\2]", r"\3", "x\\", r"x\ny", r"\n\3", r"\10", "$1\0"]
    texts = strings([[b"ab-a", b""], [b"b", b"aa"]])
    oracle.check_each(everything, [(texts, "(a)(b)?", rewrite) for rewrite in rewrites])


def test_long_texts_and_patterns_that_would_backtrack():
    texts = strings([b"a" * 40, b"a" * 15_000, b"ab " * 20_000 + b"c", b" " * 100_000 + b"x"])
    check_all(texts, ["(a+)+b", "(a|aa)*c", r"(\w+\s?)*$", r"\s+$", "(?:a|b| )*", ".*.*.*="], "-")


@pytest.mark.parametrize("shape", [[], [0], [2, 1]])
def test_static_ops(shape):
    texts = np.full(shape, b"<b>one</b>  two", oracle.STRING)
    oracle.check(lambda x: tf.strings.regex_full_match(x, "<.*"), texts)
    oracle.check(lambda x: tf.strings.regex_replace(x, r"<(/?)[^>]*>|\s+", r"\1"), texts)
    oracle.check(lambda x: tf.strings.regex_replace(x, "o", "0", replace_global=False), texts)


def test_bad_arguments():
    assert "a(b" in oracle.check(lambda x: tf.strings.regex_full_match(x, "a(b"), "a").message
    oracle.check_each(everything, [("a", ["a"], "b"), ("a", "a", ["b"])])
    for pattern in ["(" * 5000 + ")" * 5000, "a" + "*?(?i)+(?i)" * 5000, f"(?:{'.' * 500}){{999}}"]:
        with pytest.raises(oracle.Failure, match=r"too deeply|too large"):
            oracle.run(everything, "a", pattern, "")
