# pip builds the package; see hatch_build.py.
EXTRA_DIST += \
    lib/python/checks/executorch_pipeline.py \
    lib/python/checks/new_shapes.py \
    lib/python/checks/race_reference.py \
    lib/python/hatch_build.py \
    lib/python/pyproject.toml \
    lib/python/tosad/__init__.py \
    lib/python/tosad/_batch.py \
    lib/python/tosad/_card.py \
    lib/python/tosad/_inputs.py \
    lib/python/tosad/_library.py \
    lib/python/tosad/_model.py \
    lib/python/tosad/_pictures.py \
    lib/python/tosad/_plan.py \
    lib/python/tosad/_tensors.py \
    lib/python/tosad/_threads.py \
    lib/python/tosad/errors.py \
    lib/python/tosad/py.typed \
    lib/python/tosad/reference_model.py
