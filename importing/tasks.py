from importing import batches, leftovers, uploads  # noqa: F401 (leftovers registers its job)
from studies import jobs

jobs.register(uploads.JOB, uploads.process, queue="imports")
jobs.periodic(uploads.forget_unconfirmed)
jobs.periodic(batches.discard_abandoned)
