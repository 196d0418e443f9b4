"""`gibbszero train`."""

import argparse

from gibbszero.buckets.places import named
from gibbszero.cli.progress import Progress, stop_at_once
from gibbszero.errors import UsageError
from gibbszero.hardware import hosts
from gibbszero.training.loop import train


def run(arguments: argparse.Namespace) -> None:
    config = arguments.config
    if arguments.coordinator:
        hosts.join(arguments.coordinator, arguments.processes, arguments.process_id)
    elif arguments.processes is not None or arguments.process_id is not None:
        raise UsageError("--processes and --process-id need --coordinator")
    with Progress(config) as progress, stop_at_once(progress, arguments.out):
        finished = train(
            config,
            arguments.out,
            on_progress=progress.show,
            platform=arguments.platform,
            devices=arguments.devices,
            tensorboard=arguments.tensorboard,
            wandb=arguments.wandb,
            accept_edits=arguments.accept_edits,
        )
    print(f"{named(finished.path)} is at generation {finished.generations[-1]}.")
