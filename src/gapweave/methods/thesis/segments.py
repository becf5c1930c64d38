"""The compiled fit of a principal curve.

Points are rows of (time, height), in time order. A segment is the row (time, height) of its earlier end and then of
its later one.
"""

import numpy as np

from gapweave.core.compiled import compiled
from gapweave.core.panel import Floats, Indices

_HALF_LENGTH = 1.5
_FEWEST_JOINING = 3
_POINTS_PER_SEGMENT = 4
_ROUNDS = 50


@compiled
def fit_segment(points: Floats, members: Indices, segment: Floats) -> None:
    """Write the segment along the members' first principal axis, 1.5 standard deviations each way from their mean."""
    time = height = time_squares = products = height_squares = 0.0
    for i in members:
        time, height = time + points[i, 0], height + points[i, 1]
    time, height = time / len(members), height / len(members)
    for i in members:
        run, rise = points[i, 0] - time, points[i, 1] - height
        time_squares += run * run
        products += run * rise
        height_squares += rise * rise
    angle = np.arctan2(2 * products, time_squares - height_squares) / 2
    eigenvalue = (time_squares + height_squares) / 2 + np.hypot((time_squares - height_squares) / 2, products)
    reach = _HALF_LENGTH * np.sqrt(eigenvalue / len(members))
    run, rise = reach * np.cos(angle), reach * np.sin(angle)
    segment[0], segment[1], segment[2], segment[3] = time - run, height - rise, time + run, height + rise


@compiled
def _frame(points: Floats, i: int, segment: Floats) -> tuple[float, float, float, float]:
    """Return the coordinates of a point and of the segment's later end, relative to its earlier end."""
    return points[i, 0] - segment[0], points[i, 1] - segment[1], segment[2] - segment[0], segment[3] - segment[1]


@compiled
def _distance(points: Floats, i: int, segment: Floats) -> float:
    """Return the squared distance from a point to a segment. All distances in this file are squared."""
    time, height, run, rise = _frame(points, i, segment)
    along = min(max((time * run + height * rise) / (run * run + rise * rise + 1e-300), 0.0), 1.0)
    return (time - along * run) ** 2 + (height - along * rise) ** 2


@compiled
def _assign(points: Floats, segments: Floats, owner: Indices, distances: Floats) -> bool:
    """Move each point to its nearest segment, and tell whether any moved."""
    moved = False
    for i in range(len(points)):
        distances[i] = _distance(points, i, segments[owner[i]])
        for k in range(len(segments)):
            apart = max(segments[k, 0] - points[i, 0], points[i, 0] - segments[k, 2], 0.0)
            if apart * apart < distances[i]:
                distance = _distance(points, i, segments[k])
                if distance < distances[i]:
                    owner[i], distances[i], moved = k, distance, True
    return moved


@compiled
def settle(points: Floats, segments: Floats, owner: Indices, distances: Floats) -> None:
    """Alternate between assigning points to segments and refitting the segments, until no point moves.

    A segment is shorter than the span of its points, so a refit can raise their distances. Such a refit is dropped.
    """
    trial = np.empty(4)
    members = np.empty((len(segments), len(points)), np.int64)
    count = np.empty(len(segments), np.int64)
    _assign(points, segments, owner, distances)
    for _ in range(_ROUNDS):
        count[:] = 0
        for i, k in enumerate(owner):
            members[k, count[k]] = i
            count[k] += 1
        for k in range(len(segments)):
            if count[k] >= 2:
                fit_segment(points, members[k, : count[k]], trial)
                rise = 0.0
                for i in members[k, : count[k]]:
                    rise += _distance(points, i, trial) - distances[i]
                if rise <= 0:
                    for end in range(4):
                        segments[k, end] = trial[end]
        if not _assign(points, segments, owner, distances):
            break


@compiled
def _saving(points: Floats, distances: Floats, i: int, j: int) -> float:
    return distances[i] - (points[i, 0] - points[j, 0]) ** 2 - (points[i, 1] - points[j, 1]) ** 2


@compiled
def gains(points: Floats, distances: Floats) -> Floats:
    """Return the fall in total distance from a new zero-length segment at each point, or 0 if too few would join it."""
    gain, joining = np.zeros(len(points)), np.zeros(len(points))
    for i in range(len(points)):
        # Only a candidate that is nearer in time than the point's own segment can take it over.
        j = i
        while j > 0 and (points[i, 0] - points[j - 1, 0]) ** 2 < distances[i]:
            j -= 1
        while j < len(points) and (points[j, 0] - points[i, 0]) ** 2 < distances[i]:
            saving = _saving(points, distances, i, j)
            if saving > 0:
                gain[j], joining[j] = gain[j] + saving, joining[j] + 1
            j += 1
    for j in range(len(points)):
        gain[j] *= joining[j] >= _FEWEST_JOINING
    return gain


@compiled
def _project(points: Floats, segments: Floats, owner: Indices, projections: Floats) -> float:
    """Write each point's projection on the line of its segment, and return the length of the path through these."""
    length = 0.0
    for i, k in enumerate(owner):
        time, height, run, rise = _frame(points, i, segments[k])
        along = (time * run + height * rise) / (run * run + rise * rise + 1e-300)
        projections[i, 0], projections[i, 1] = segments[k, 0] + along * run, segments[k, 1] + along * rise
        if i:
            length += np.hypot(projections[i, 0] - projections[i - 1, 0], projections[i, 1] - projections[i - 1, 1])
    return length


@compiled
def principal_curve(points: Floats, noise: float) -> Floats:
    """Insert segments one at a time, and return the vertices of the curve with the lowest penalised error.

    The curve follows each segment wherever that is the nearest. Linking only the segments' ends would lose a long
    one that shorter ones cross, and with it all of its points.
    """
    most = -(-len(points) // _POINTS_PER_SEGMENT)
    segments, projections, best, lowest = np.empty((most, 4)), points.copy(), points.copy(), np.inf
    owner, distances = np.zeros(len(points), np.int64), np.empty(len(points))
    joining, joined = np.arange(len(points)), len(points)
    for count in range(1, most + 1):
        fit_segment(points, joining[:joined], segments[count - 1])
        settle(points, segments[:count], owner, distances)
        score = np.log(_project(points, segments, owner, projections)) + distances.mean() / (2 * noise**2)
        if score < lowest:
            best, lowest = projections.copy(), score
        gain = gains(points, distances)
        candidate, joined = int(gain.argmax()), 0
        if gain[candidate] <= 0:
            break
        for i in range(len(points)):
            joining[joined] = i
            joined += _saving(points, distances, i, candidate) > 0
    return best
