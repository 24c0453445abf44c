"""What the tests of the pages share."""

_UNTIL_IT_TAKES_KEYS = """async () => {
    const { isBusy, isTooSoon } = await import("./static/page.js");
    while (isBusy() || isTooSoon()) await new Promise((resolve) => setTimeout(resolve, 10));
}"""


def until_it_takes_keys(page):
    """The page drops a press while it waits for the server, and just after it has shown something new."""
    page.evaluate(_UNTIL_IT_TAKES_KEYS)
