import os

from beartype import BeartypeConf, beartype

# Enforces the package's annotations (see pyproject.toml). An int may stand for a float.
typechecked = beartype(conf=BeartypeConf(is_pep484_tower=True))

# Before any library reads them: nothing may look for a cloud, its credentials or its metadata.
os.environ.update(NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1")
os.environ.update(FSSPEC_GCS_TOKEN="anon", GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false")
os.environ.update(NO_PROXY="127.0.0.1", no_proxy="127.0.0.1")
