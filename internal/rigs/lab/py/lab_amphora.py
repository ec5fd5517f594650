"""Octavia's real amphora driver, with the agent inside the amphora replaced by local commands.

Octavia renders the configuration and fetches the certificates. Debian's haproxy runs them in the network namespace
that guests.py made for the amphora's server. There are no heartbeats, and UDP and SCTP listeners pass nothing.
"""
import json
import os
import pathlib
import socket
import subprocess
import time
from typing import TypedDict

from octavia.amphorae.drivers.haproxy import rest_api_driver
from octavia.common import utils
from octavia.common.data_models import Amphora
from oslo_config import cfg


class AdditionalVIP(TypedDict):
    ip_address: str


class VIPNetwork(TypedDict):
    mac_address: str
    additional_vips: list[AdditionalVIP]


def inside(amphora: Amphora, *command: str | pathlib.Path) -> str:
    namespace = f"{os.environ['LAB_REGION']}-{amphora.compute_id}"
    return subprocess.run(["ip", "netns", "exec", namespace, *command],
                          check=True, stdout=subprocess.PIPE, text=True).stdout


def file(*parts: str) -> pathlib.Path:
    path = pathlib.Path(cfg.CONF.haproxy_amphora.base_path, *parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def interface(amphora: Amphora, mac: str) -> str:
    for _ in range(120):
        try:
            for link in json.loads(inside(amphora, "ip", "-json", "address", "show", "up")):
                if link["address"] == mac and any(a["scope"] == "global" for a in link["addr_info"]):
                    return link["ifname"]
        except subprocess.CalledProcessError:  # The namespace is not there yet.
            pass
        time.sleep(1)
    raise TimeoutError(f"no port with {mac} was plugged into {amphora.compute_id}")


def running(balancer: str) -> list[str]:
    pid = file(balancer, "pid")
    return pid.read_text().split() if pid.exists() else []


def master_socket(amphora: Amphora) -> pathlib.Path:
    return file(f"{amphora.id}.cli")


def reload_haproxy(amphora: Amphora) -> None:
    """Reloads through haproxy's master, as a real amphora does. The listening sockets stay open, so no connection is reset."""
    with socket.socket(socket.AF_UNIX) as master:
        master.settimeout(60)
        master.connect(str(master_socket(amphora)))
        master.sendall(b"reload\n")
        master.shutdown(socket.SHUT_WR)
        reply = master.makefile().read()
    if not reply.startswith("Success=1"):
        raise RuntimeError(f"haproxy did not reload in amphora {amphora.id}: {reply}")


class Agent:
    def get_api_version(self, amphora: Amphora, **_: object) -> dict[str, str]:
        return {"api_version": "1.0"}

    def get_info(self, amphora: Amphora, **_: object) -> dict[str, str]:
        return {"haproxy_version": "3.0"}

    def plug_vip(self, amphora: Amphora, vip: str, network: VIPNetwork) -> None:
        device = interface(amphora, network["mac_address"])
        for address in [vip] + [more["ip_address"] for more in network["additional_vips"]]:
            inside(amphora, "ip", "address", "replace", address, "dev", device, *["nodad"] * (":" in address))

    def upload_cert_pem(self, amphora: Amphora, balancer: str, name: str, pem: bytes) -> None:
        file("certs", balancer, name).write_bytes(pem)

    def upload_config(self, amphora: Amphora, balancer: str, config: str, **_: object) -> None:
        # Octavia writes this option for a listener for metrics. The lab's haproxy is too new to know it.
        file(balancer, "haproxy.cfg").write_text(config.replace("option http-use-htx", ""))

    def reload_listener(self, amphora: Amphora, balancer: str, *_: object, **__: object) -> None:
        config = file(balancer, "haproxy.cfg")
        if not config.exists():  # It does not for a UDP listener, whose own ID comes here.
            return
        if master_socket(amphora).exists():
            reload_haproxy(amphora)
        else:
            inside(amphora, "haproxy", "-W", "-S", master_socket(amphora), "-f", config, "-p", file(balancer, "pid"),
                   "-L", utils.base64_sha1_string(amphora.id), "-sf", *running(balancer))

    start_listener = reload_listener

    def delete_listener(self, amphora: Amphora, balancer: str) -> None:
        for pid in running(balancer):
            inside(amphora, "kill", pid)
        master_socket(amphora).unlink(missing_ok=True)
        for name in "pid", "haproxy.cfg":
            file(balancer, name).unlink(missing_ok=True)

    def nothing(self, *_: object, **__: object) -> None:
        pass

    plug_network = upload_udp_config = get_cert_md5sum = delete_cert_pem = get_details = nothing
    update_cert_for_rotation = update_agent_config = nothing


class Driver(rest_api_driver.HaproxyAmphoraLoadBalancerDriver):
    def __init__(self) -> None:
        super().__init__()
        # With all its clients gone, the driver cannot connect to an amphora's address.
        self.clients = dict.fromkeys(self.clients, Agent())
