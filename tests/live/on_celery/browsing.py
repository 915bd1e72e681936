"""Using the stack's pages in a browser."""

from contextlib import contextmanager

from scripts.servers import PATIENCE_SECONDS


@contextmanager
def logged_in(browser, stack, user, path):
    """Opens `path` as a stranger, and logs in when sent to Airflow's form. Nothing may come from another host."""
    context = browser.new_context(viewport={"width": 1360, "height": 820})
    context.set_default_timeout(PATIENCE_SECONDS * 1000)
    outside = []
    context.route(
        lambda url: not url.startswith(stack.url), lambda route: (outside.append(route.request), route.abort())
    )
    page = context.new_page()
    page.goto(stack.url + path)
    page.fill("input[name=username]", user)
    page.fill("input[name=password]", stack.passwords[user])
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "/auth/" not in url)
    yield page
    assert [request.url for request in outside if "/campusgate" in request.frame.url] == []
    context.close()


def assert_fits_a_phone(page, *addresses):
    page.set_viewport_size({"width": 360, "height": 700})
    for address in addresses:
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
