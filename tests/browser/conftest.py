import pytest
from helpers import Visitor, dashboard, launch
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=45_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture(scope="module")
def address(shared_home):
    with dashboard() as (address, _):
        yield address


@pytest.fixture
def visit(browser, request):
    """Open tabs, none of which may log an error or reach outside."""
    visitors = []

    def visit(query="", at=None, **options):
        visitors.append(
            Visitor(browser, at or request.getfixturevalue("address"), query, **options)
        )
        return visitors[-1]

    yield visit
    for visitor in visitors:
        visitor.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []
