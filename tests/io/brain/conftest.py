import pytest

from cogfit.io.brain.files import PatternOptions
from cogfit.io.brain.rdms import read_pattern_rdms


@pytest.fixture
def read(tmp_path):
    """Reads the images or pattern tables in the test's folder, and gives the one data set's RDMs."""

    def rdms(measure="correlation_distance", every=False, **options):
        measured = read_pattern_rdms(PatternOptions(**options), tmp_path, name="roi", measure=measure)
        return measured if every else measured.rdms[0].sorted()

    return rdms
