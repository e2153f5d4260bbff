"""The ScanNet benchmark's rules in the manner of its own script: a dense mask at a time."""

import numpy as np

THRESHOLDS = [*np.arange(0.5, 0.95, 0.05), 0.25]
SMALLEST = 100


def compare(ids, masks, labels, scores, object_labels):
    """By label: the true objects, each with its overlapping predictions, and the predictions."""
    truth = {label: [] for label in object_labels}
    for number, size in zip(*np.unique(ids, return_counts=True), strict=True):
        if number // 1000 in truth:
            truth[number // 1000].append({"id": int(number), "size": int(size), "met": []})
    void = ~np.isin(ids // 1000, object_labels)
    predictions = {label: [] for label in object_labels}
    for number, (mask, label, score) in enumerate(zip(masks, labels, scores, strict=True)):
        size = int(np.count_nonzero(mask))
        if size < SMALLEST or label not in truth:
            continue
        ignored, best = int(np.count_nonzero(mask & void)), 0
        for true in truth[label]:
            shared = int(np.count_nonzero(mask & (ids == true["id"])))
            if shared:
                iou = shared / (size + true["size"] - shared)
                true["met"].append((number, iou, score))
                best = max(best, iou)
                ignored += shared if true["size"] < SMALLEST else 0
        predictions[label].append((best, ignored / size, score))
    return truth, predictions


def average_precision(scans, label, threshold):
    required, outcomes = 0, []
    for truth, predictions in scans:
        taken = set()
        for true in truth[label]:
            if true["size"] < SMALLEST:
                continue
            required += 1
            rivals = [(n, s) for n, iou, s in true["met"] if iou > threshold and n not in taken]
            if rivals:
                taken.add(rivals[0][0])
                ranked = sorted((score for _, score in rivals), reverse=True)
                outcomes += [(score, place == 0) for place, score in enumerate(ranked)]
        for best, ignored, score in predictions[label]:
            if best <= threshold and ignored <= threshold:
                outcomes.append((score, False))
    if not required:
        return -1
    scores, right = np.array(sorted(outcomes, reverse=True)).reshape(-1, 2).T
    ends = np.flatnonzero(np.diff(scores, append=-np.inf))
    found = np.cumsum(right)[ends]
    return np.trapezoid([1, *(found / (ends + 1))], [0, *(found / required)])


def evaluator(inputs):
    semantic, instance, starts = inputs["semantic"], inputs["instance"], inputs["starts"]
    ids = np.where((semantic < 0) | (instance < 0), -1, 1000 * semantic + instance)
    masks = np.zeros((len(starts) - 1, ids.shape[1]), bool)
    for mask, points in zip(masks, np.split(inputs["points"], starts[1:-1]), strict=True):
        mask[points] = True
    masks = masks.reshape(len(ids), -1, ids.shape[1])
    labels = np.flatnonzero(inputs["is_object"]).tolist()

    def call():
        scans = [
            compare(ids[i], masks[i], inputs["labels"][i].tolist(), scores.tolist(), labels)
            for i, scores in zip(inputs["scene_of"], inputs["scores"], strict=True)
        ]
        ap = np.array([[average_precision(scans, c, t) for t in THRESHOLDS] for c in labels])
        return {"ap": np.c_[ap[:, :-1].mean(axis=1), ap[:, 0], ap[:, -1]]}

    return {"plain": call}
