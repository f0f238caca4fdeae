"""Running a study from its flags. Its settings are checked before anything is loaded."""

from argparse import Namespace
from dataclasses import asdict, replace
from functools import cache
from typing import TYPE_CHECKING, Any, BinaryIO

from kattn_core.base.errors import InputError
from kattn_core.base.processes import importing
from kattn_core.base.progress import Progress, Step
from kattn_core.base.request import refuse_idle
from kattn_core.base.result import Result
from kattn_core.base.wording import Message
from kattn_core.cli.arguments import filled
from kattn_core.corpora import read_corpus
from kattn_core.loading.inputs import Inputs
from kattn_core.loading.options import ModelOptions
from kattn_core.loading.sources import DataOptions, DataOrSample, ReadingOptions, TextsOptions
from kattn_core.studies.table import Study
from kattn_core.text.sentence import Corpus

if TYPE_CHECKING:
    from kattn_core.model.model import Model


def run_study(study: Study[Any, Any], given: Namespace, progress: Progress, stdout: BinaryIO | None = None) -> Result:
    request, chosen, reading = filled(study.request, given), filled(ModelOptions, given), filled(ReadingOptions, given)
    data = filled(DataOrSample if DataOrSample in study.inputs else DataOptions, given)
    refuse_idle(request, chosen, reading, data)

    def read(name: str | None) -> Corpus:
        if name:
            return read_corpus(name, reading.for_readers(), progress=progress)
        if not data.data:
            raise InputError("No corpus was given. Add --data with a file, `sample`, or a hub name such as klue/klue.")
        return read_corpus(
            data.data.splitlines(),
            reading.for_readers(),
            limit=data.limit,
            sample=data.sample,
            seed=data.seed if data.sample else 0,  # a study may have its own use for it
            takes_all=TextsOptions in study.inputs,
            progress=progress,
        )

    @cache
    def load(name: str | None) -> "Model":
        with importing():
            from kattn_core.loading.load import load_model
            from kattn_core.model.devices import device_notes

        if name is not None and name == load(None).info.name:
            return load(None)
        # --labels and --subwords describe --model alone.
        options = asdict(chosen if name is None else replace(chosen, model=name, labels=None, subwords=None))
        model = load_model(options.pop("model"), **options, progress=progress)
        if name is None and data.data and {DataOptions, TextsOptions} & set(study.inputs):  # fitting says so itself
            progress(Step(Message("loading"), 0, 1, notes=device_notes(str(model.device))))
        return model

    inputs = Inputs(load, read, progress, chosen.device, keeps_scans=True, source=data.data, stdout=stdout)
    with importing():
        run = study.imported()
    result: Result = run(request, inputs)
    return result
