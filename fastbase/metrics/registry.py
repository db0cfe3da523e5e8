"""Every metric by name."""

from . import interval, point

METRICS = {metric.name: metric for metric in [*point.METRICS, *interval.METRICS]}

OWA = "owa"
"""Not an average over rows: it is worked out from a group's sMAPE and MASE, and Naive2's."""

NAMES = [*METRICS, OWA]
