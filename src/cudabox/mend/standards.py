"""Tell from a compiler's errors whether the code is C++20, so that -std=c++20 is worth a try."""

import re

from cudabox.logs.compiler_errors import CompilerError, compiler_errors
from cudabox.logs.log import Log

_NAMED_BY_THE_COMPILER = re.compile(r"(?i)(c|gnu)\+\+ ?2[0a]|-f(concepts|coroutines|char8_t)")
_SYNTAX = re.compile(
    r"\b(concept|requires|consteval|constinit|char8_t|co_(await|yield|return)|using enum)\b|<=>"
    r"|\[[^\[\]]*\]\s*<\s*(class|typename|auto|int|(std::)?size_t)\b"  # a lambda's template
    r"|\w\s*\((?:[^()]*,)?\s*(const )?auto\b[^():;=]*\)"  # a function's parameter
    r"|\bexplicit\s*\(|\bfor\s*\([^;]*;[^;:]*[^:]:[^:][^;]*\)|operator==.*= *default"
)
_NEW_MEMBERS = ("contains", "starts_with", "ends_with")
_NEW_IN_STD = re.compile(
    r"span|dynamic_extent|ranges|views|numbers|v?format(_\w+)?|jthread|stop_\w+|barrier|latch"
    r"|\w+_semaphore|atomic_ref|source_location|osyncstream|\w+_ordering|coroutine_\w+|endian"
    r"|bit_(cast|ceil|floor|width)|popcount|count[lr]_\w+|has_single_bit|rot[lr]|midpoint|lerp"
    r"|ssize|erase(_if)?|to_(array|address)|bind_front|construct_at|assume_aligned|cmp_\w+|in_range"
    r"|identity|shift_(left|right)|(remove_cvref|type_identity|common_reference)(_t)?"
    r"|is_(constant_evaluated|(un)?bounded_array|nothrow_convertible)(_v)?"
    r"|(\w+_)?(integral|invocable)(?<!is_integral)(?<!is_invocable)|floating_point|same_as"
    r"|convertible_to|derived_from|predicate|totally_ordered|\w+_for_overwrite"
)


def shows_cpp20(log: Log) -> bool:
    return any(map(_needs_cpp20, compiler_errors(log)))


def _needs_cpp20(error: CompilerError) -> bool:
    if error.place.file.endswith(".c"):
        return False
    messages = " ".join([error.message, *(each.message for each in error.notes)])
    code = re.sub(r'"(\\.|[^"\\])*"|//.*', "", error.code)  # without strings and comments
    if error.scope.startswith("std"):
        names = [error.name]
    else:  # nvcc does not name a missing namespace such as std::ranges, so read the code
        names = [] if error.name else re.findall(r"\bstd::(\w+)", code)
    return bool(
        _NAMED_BY_THE_COMPILER.search(messages)
        or _SYNTAX.search(f"{code}\n{error.name}")
        or any(_NEW_IN_STD.fullmatch(each) or each in _NEW_MEMBERS for each in names)
    )
