"""Making a file when its button is pressed, and keeping it until the browser has fetched it."""

from collections.abc import Callable
from threading import Thread

from streamlit import runtime
from streamlit.runtime.scriptrunner import add_script_run_ctx, get_script_run_ctx

from kattn_core.base.wording import language


def maker(content: Callable[[], str | bytes], name: str, mime: str) -> Callable[[], bytes]:
    """What a download button calls, in a thread of Streamlit's.

    Streamlit counts the file as nobody's, and so deletes it once any two runs have ended, other visitors' too.
    Added as this visitor's, the same file stays until their own page runs again.
    """
    code, run = language.get(), get_script_run_ctx()

    def make() -> bytes:
        language.set(code)
        made = content()
        data = made.encode() if isinstance(made, str) else made
        add = runtime.get_instance().media_file_mgr.add  # it asks its thread whose the file is
        adding = add_script_run_ctx(Thread(target=add, args=(data, mime, f"made:{name}", name, True)), run)
        adding.start()
        adding.join()
        return data

    return make
