"""Which function does each kind of job. Kinds are stored and never change; the functions may move."""

# Named rather than imported, so that a worker loads only the libraries that its job needs.
KINDS = {
    "backtest": "plantwatch.core.service.backtests.backtest_job:run",
    "blind_spots": "plantwatch.core.service.backtests.blind_spots_job:run",
    "demo": "plantwatch.core.service.demos.first_history_job:run",
    "experiment": "plantwatch.core.service.experiments.experiment_job:run",
    "fleet_add": "plantwatch.core.service.fleets.add_job:run",
    "fleet_name": "plantwatch.core.service.fleets.name_job:run",
    "fleet_train": "plantwatch.core.service.fleets.train_job:run",
    "import_history": "plantwatch.core.service.transfer.import_history_job:run",
    "import_plant": "plantwatch.core.service.transfer.import_archive_job:run",
    "import_upload": "plantwatch.core.service.transfer.import_upload_job:run",
    "inspect_upload": "plantwatch.core.service.transfer.inspect_upload_job:run",
    "loops": "plantwatch.core.service.loops.assess_job:run",
    "novelty": "plantwatch.core.service.recordings.novelty_job:run",
    "open_dataset": "plantwatch.core.service.transfer.import_dataset_job:run",
    "preview": "plantwatch.core.service.review.preview_job:run",
    "remove_plant": "plantwatch.core.service.configuring.removal_job:run",
    "similar": "plantwatch.core.service.recordings.similar_job:run",
    "train": "plantwatch.core.service.models.train_job:run",
}
