"""Errors in users' code, told by the user's own lines."""

import os
import traceback

_PRODUCT = os.path.dirname(os.path.dirname(__file__))


def user_frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not frame.filename.startswith((_PRODUCT, "<frozen "))]


def user_traceback(error: BaseException, root: str) -> str:
    """As Python would print it, without this product's frames and with paths relative to `root`."""
    report = traceback.TracebackException.from_exception(error)
    report.stack = traceback.StackSummary.from_list(user_frames(error))
    return "".join(report.format()).replace(f"{root}/", "")


def user_line(error: BaseException, root: str) -> str | None:
    """`file:line` of the innermost project code that was running."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{os.path.relpath(error.filename, root)}:{error.lineno}"
    frames = [frame for frame in user_frames(error) if frame.filename.startswith(f"{root}/")]
    frames = [frame for frame in frames if "site-packages" not in frame.filename]
    return f"{os.path.relpath(frames[-1].filename, root)}:{frames[-1].lineno}" if frames else None
