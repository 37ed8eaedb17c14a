"""Who can reach what. Each refusal is paired with the same act by someone who may."""

import json
import os
import re
import socket
import ssl
from http.client import HTTPConnection
from urllib.parse import urlsplit

from .cluster import LASTING, SERVICES, Cluster
from .shell import REPOSITORY, attempt, run

NATS_NAME = "bus.example"


def nothing_runs_as_root_or_with_a_capability(cluster: Cluster) -> None:
    for service in LASTING:
        processes = run("docker", "top", cluster.id(service), "-o", "uid,pid").splitlines()[1:]
        users = {process.split()[0] for process in processes}
        assert users and "0" not in users, (service, users)
        status = cluster.exec(service, "cat", "/proc/1/status")
        assert re.search(r"CapBnd:\s+0+\n", status), (service, status)
        assert re.search(r"NoNewPrivs:\s+1\nSeccomp:\s+2\n", status), (service, status)


def init_reaps_orphans(cluster: Cluster) -> None:
    orphan = cluster.exec("executor", "sh", "-c", "sleep 1 >/dev/null 2>&1 & echo $!")
    cluster.exec(
        "executor", "timeout", "60", "sh", "-c", f"while [ -e /proc/{orphan} ]; do sleep 1; done"
    )


def the_api_needs_its_token(cluster: Cluster) -> None:
    def status(headers: dict[str, str]) -> int:
        api = HTTPConnection("127.0.0.1", cluster.api_port)
        api.request("GET", "/v1/runs", headers=headers)
        return api.getresponse().status

    assert status({}) == status({"Authorization": "Bearer wrong"}) == 401
    assert status({"Authorization": "Bearer " + os.environ["HARNESS_EVOLVE_TOKEN"]}) == 200


def each_service_has_only_its_own_secrets(cluster: Cluster) -> None:
    seen: set[str] = set()
    for service in SERVICES:
        files = cluster.exec(service, "sh", "-c", "cat /secrets/*")
        secrets = set(re.findall(r"\b[0-9a-f]{48}\b", files))
        assert len(secrets) == {"coordinator": 3, "executor": 1}.get(service, 2), service
        assert not secrets & seen and "PRIVATE KEY" not in files, service
        assert not any(secret in json.dumps(cluster.containers(service)) for secret in secrets)
        seen |= secrets


def an_executor_has_no_way_to_postgres(cluster: Cluster) -> None:
    def reaches(service: str, host: str) -> bool:
        connect = f"import socket; socket.create_connection(({host!r}, 5432), 5)"
        return (
            attempt("docker", "exec", cluster.id(service), "python3", "-c", connect).returncode == 0
        )

    settings = cluster.containers("postgres")[0]["NetworkSettings"]
    assert not any(settings["Ports"].values()), settings["Ports"]
    [(network, place)] = settings["Networks"].items()
    assert network not in cluster.containers("executor")[0]["NetworkSettings"]["Networks"]
    assert reaches("evaluator", place["IPAddress"]) and not reaches("executor", place["IPAddress"])


def postgres_insists_on_tls_and_keeps_roles_apart(cluster: Cluster) -> None:
    def ask(url: str, query: str) -> str:
        done = attempt("docker", "exec", cluster.id("postgres"), "psql", "-wAtc", query, url)
        return (done.stdout + done.stderr).strip()

    optimizer = cluster.secrets("optimizer")["DATABASE_URL"].split("?")[0]
    assert ask(optimizer, "SELECT count(*) > 0 FROM train_tasks") == "t"
    assert "permission denied" in ask(optimizer, "SELECT * FROM tasks")
    assert "no encryption" in ask(optimizer + "?sslmode=disable", "SELECT 1")
    assert "no pg_hba.conf entry" in ask("postgres://postgres@postgres/evolve", "SELECT 1")
    assert ask("evolve", "SELECT rolname FROM pg_roles WHERE rolsuper") == "postgres"
    sessions = """SELECT DISTINCT usename, ssl FROM pg_stat_activity JOIN pg_stat_ssl USING (pid)
                  WHERE client_addr IS NOT NULL"""
    expected = {f"evolve_{service}|t" for service in SERVICES if service != "executor"}
    assert set(ask("evolve", sessions).split()) == expected


def nats_reply(cluster: Cluster, user: str, command: str, tls: bool = True) -> str:
    """The first line that NATS answers to one command of a service's user."""
    password = urlsplit(cluster.secrets(user)["NATS_URL"]).password
    link = socket.create_connection(("127.0.0.1", cluster.nats_port), 30)
    link.makefile("rb").readline()
    if tls:
        trust = ssl.create_default_context(cadata=cluster.exec(user, "cat", "/secrets/ca.crt"))
        link = trust.wrap_socket(link, server_hostname=NATS_NAME)
    with link:
        login = json.dumps({"user": user, "pass": password, "verbose": False})
        link.sendall(f"CONNECT {login}\r\n{command}\r\nPING\r\n".encode())
        try:
            return link.makefile("rb").readline().decode(errors="replace").strip()
        except ConnectionResetError:
            return ""


def nats_insists_on_tls_and_keeps_roles_apart(cluster: Cluster) -> None:
    def publish(subject: str) -> str:
        return f"PUB {subject} 0\r\n"

    pull = "$JS.API.CONSUMER.MSG.NEXT.EVOLVE_JOBS."
    assert nats_reply(cluster, "executor", publish(pull + "executor")) == "PONG"
    assert nats_reply(cluster, "executor", publish(pull + "executor"), tls=False) != "PONG"
    for user, command in [
        ("executor", publish(pull + "evaluator")),
        ("executor", publish("evolve.jobs.evaluator")),
        ("executor", publish("$JS.API.STREAM.MSG.GET.EVOLVE_JOBS")),
        ("executor", "SUB evolve.calls.run.> 1"),
        ("optimizer", publish(pull + "executor")),
        ("optimizer", publish("evolve.calls.trajectories")),
        ("optimizer", "SUB evolve.calls.trajectories 1"),
        ("gating", "SUB evolve.jobs.* 1"),
        ("gating", "SUB _INBOX_executor.> 1"),
    ]:
        reply = nats_reply(cluster, user, command)
        assert "Permissions Violation" in reply, (user, command, reply)


def ports_are_on_loopback_by_default(cluster: Cluster) -> None:
    published = re.findall(r"ports: \[(.*)\]", (REPOSITORY / "compose.yaml").read_text())
    assert all(re.fullmatch(r'"\$\{\w+:-127\.0\.0\.1:\d+\}:\d+"', port) for port in published), (
        published
    )
    ports = [cluster.containers(service)[0]["NetworkSettings"]["Ports"] for service in LASTING]
    hosts = [bound["HostIp"] for each in ports for port in each.values() for bound in port or []]
    assert hosts == ["127.0.0.1"] * len(published), hosts


CHECKS = [
    nothing_runs_as_root_or_with_a_capability,
    init_reaps_orphans,
    ports_are_on_loopback_by_default,
    the_api_needs_its_token,
    each_service_has_only_its_own_secrets,
    an_executor_has_no_way_to_postgres,
    postgres_insists_on_tls_and_keeps_roles_apart,
    nats_insists_on_tls_and_keeps_roles_apart,
]
