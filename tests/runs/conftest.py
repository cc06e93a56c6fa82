import pytest
from leftover_images import removed_afterwards


@pytest.fixture(scope="session", autouse=True)
def no_image_is_left():
    with removed_afterwards():
        yield
