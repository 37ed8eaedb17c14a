"""A run on the cluster, and what it leaves behind."""

import json
import subprocess
from http.client import HTTPConnection

from .cluster import SERVICES, Cluster
from .job import KEY, Model, write_project
from .shell import PATIENCE_SECONDS, run, wait_for


def a_run_reaches_its_verdict_while_executors_come_and_go(cluster: Cluster, model: Model) -> None:
    project = cluster.folder / "project"
    write_project(project, model.url)
    first = cluster.ids("executor")
    assert len(first) == 1, first
    with subprocess.Popen(
        [cluster.client, "run", project, "--json"], stdout=subprocess.PIPE
    ) as client:

        def callers() -> int:
            assert client.poll() is None, "the run ended early"
            return len({call.caller for call in model.calls})

        try:
            wait_for("the first call", callers)
            cluster.compose("up", "-d", "--scale", "executor=4")
            wait_for("calls from four executors", lambda: callers() == 4)
            assert set(first) < set(cluster.ids("executor")), "the first executor was replaced"
            cluster.compose("up", "-d", "--scale", "executor=2")
            assert len(cluster.ids("executor")) == 2 and callers() == 4
            model.hurry.set()
            result = json.loads(client.communicate(timeout=PATIENCE_SECONDS)[0])
        finally:
            client.kill()
    assert result["verdict"] == "improved", result
    # The executors that left had drained, or their calls would have been made again.
    assert result["spent"]["rollouts"] == len(model.calls), (result, len(model.calls))


def the_key_from_the_env_file_reaches_the_model(_: Cluster, model: Model) -> None:
    assert {call.authorization for call in model.calls} == {f"Bearer {KEY}"}


def the_sandbox_keeps_the_agent_from_its_workers_secrets(_: Cluster, model: Model) -> None:
    could = {call.agent_could for call in model.calls}
    assert could == {("read its prompt",)}, could


def no_service_lacked_a_right_or_logged_a_secret(cluster: Cluster, _: Model) -> None:
    logs = cluster.compose("logs", "--no-color")
    assert "listening on" in logs, logs
    token = cluster.secrets("coordinator")["HARNESS_EVOLVE_TOKEN"]
    for unwanted in ("Violation", "permission denied", KEY, token):
        assert unwanted not in logs, unwanted


def traces_of_all_five_services_arrive(cluster: Cluster, _: Model) -> None:
    def traced() -> set[str]:
        jaeger = HTTPConnection("127.0.0.1", cluster.jaeger_port)
        jaeger.request("GET", "/api/v3/services")
        return set(json.load(jaeger.getresponse()).get("services", []))

    wait_for("every service's spans", lambda: traced() >= set(SERVICES))


def a_backup_restores_onto_a_new_cluster(cluster: Cluster, _: Model) -> None:
    def runs() -> object:
        return json.loads(run(cluster.client, "runs", "--json"))

    before, old_secrets = runs(), cluster.secrets("coordinator")
    cluster.follow_manual("Backup")
    cluster.remove()
    cluster.up()
    assert runs() == [] != before
    assert cluster.secrets("coordinator") != old_secrets
    cluster.follow_manual("Restore")
    cluster.connect()
    assert runs() == before


def a_run_outlasts_down_and_up(cluster: Cluster, model: Model) -> None:
    """As in an upgrade. It also shows that the restored database gives each worker its rights."""
    project = cluster.folder / "second"
    write_project(project, model.url)
    with (project / "evolve.toml").open("a") as settings:
        settings.write('revision = "so that no stored rollout is reused"\n')
    model.calls.clear()
    model.hurry.clear()
    with subprocess.Popen([cluster.client, "run", project]) as client:
        try:
            wait_for("the first call", lambda: model.calls or client.poll() is not None)
        finally:
            client.kill()
    secrets = cluster.secrets("coordinator")
    cluster.compose("down")
    calls = len(model.calls)
    model.hurry.set()
    cluster.up()
    assert cluster.secrets("coordinator") == secrets
    wait_for("the run to go on by itself", lambda: len(model.calls) > calls)
    result = json.loads(run(cluster.client, "resume", "-C", project, "--json"))
    assert result["verdict"] == "improved", result
    assert result["spent"]["rollouts"] == len(model.calls), (result, len(model.calls))


# Each builds on those before it.
CHECKS = [
    a_run_reaches_its_verdict_while_executors_come_and_go,
    the_key_from_the_env_file_reaches_the_model,
    the_sandbox_keeps_the_agent_from_its_workers_secrets,
    no_service_lacked_a_right_or_logged_a_secret,
    traces_of_all_five_services_arrive,
    a_backup_restores_onto_a_new_cluster,
    a_run_outlasts_down_and_up,
]
