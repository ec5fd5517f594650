"""Do for a region's servers what Nova's fake hypervisor leaves undone. `lab` passes the settings in the environment.

Each server gets the network namespace REGION-ID, and each of its ports a veth pair from there to br-int of its host.
OVN then claims the port, and Neutron makes it ACTIVE. A server that Nova stops is killed, and revived when it is started.
Everything is read from the databases, so the APIs' logs show no request of ours. FOLDER/guests/ID exists once a server
is plugged in.
"""
import contextlib
import ipaddress
import itertools
import json
import os
import pathlib
import signal
import subprocess
import time
from collections.abc import Iterator
from typing import NamedTuple

import pymysql

REGION, FOLDER = os.environ["REGION"], os.environ["FOLDER"]
PLUGGED = pathlib.Path(FOLDER, "guests")
MTU = "1442"  # 1500 less Geneve, as Neutron reckons it
ROUTER = ipaddress.IPv4Interface(os.environ["ROUTER"])
PRIVATE = ipaddress.IPv4Network(os.environ["PRIVATE"])
numbers = itertools.count(1)
# What a column of OVN's database holds: a set, or a map.
Cell = list[str] | dict[str, str]


class Port(NamedTuple):
    server: str
    host: str
    mac: str
    addresses: list[ipaddress.IPv4Interface | ipaddress.IPv6Interface]
    gateways: dict[int, ipaddress.IPv4Address | ipaddress.IPv6Address]  # by IP version


def run(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def plain(value: str | list) -> Cell:
    if not isinstance(value, list):
        return [value]
    return dict(value[1]) if value[0] == "map" else value[1]


def table(name: str, columns: str) -> list[Iterator[Cell]]:
    found = run("ovn-nbctl", f"--db=unix:{FOLDER}/nb.sock", "--format=json", "--columns=" + columns, "list", name)
    return [map(plain, row) for row in json.loads(found)["data"]]


def wanted() -> dict[str, Port]:
    routers = [ipaddress.ip_interface(a) for (networks,) in table("Logical_Router_Port", "networks") for a in networks]
    ports = {}
    for (name,), addresses, ids, options in table("Logical_Switch_Port", "name,addresses,external_ids,options"):
        host = options.get("requested-chassis", "").split(",")[0]
        if ids.get("neutron:device_owner", "").startswith("compute:") and host and addresses:
            own = [ipaddress.ip_interface(a) for a in ids["neutron:cidrs"].split()]
            gateways = {r.version: r.ip for r in routers for a in own if r.network == a.network}
            ports[name] = Port(ids["neutron:device_id"], host.split("-")[-1], addresses[0].split()[0], own, gateways)
    return ports


def vsctl(port: Port, *args: str) -> None:
    run("ovs-vsctl", "--timeout=60", f"--db=unix:{FOLDER}/{port.host}/db.sock", *args)


def link(guest: str, number: int) -> None:
    """Give a server the interface "wan", which leads to the other site, the control plane and all Pods."""
    run("ip", "-n", REGION, "link", "add", f"guest{number}", "up", "master", "site", "type", "veth",
        "peer", "name", "wan", "netns", guest)
    run("ip", "-n", guest, "address", "add", f"{ROUTER.network[number]}/{ROUTER.network.prefixlen}", "dev", "wan")
    run("ip", "-n", guest, "link", "set", "wan", "up")
    for prefix in os.environ["BEYOND_LINK"].split():
        run("ip", "-n", guest, "route", "add", prefix, "via", str(ROUTER.ip))


def link_address(guest: str) -> str:
    return json.loads(run("ip", "-n", guest, "-4", "-json", "address", "show", "wan"))[0]["addr_info"][0]["local"]


def add_addresses(guest: str, eth: str, port: Port) -> None:
    for address in port.addresses:
        run("ip", "-n", guest, "address", "replace", str(address), "dev", eth, *["nodad"] * (address.version == 6))
    for gateway in port.gateways.values():
        run("ip", "-n", guest, "route", "replace", "default", "via", str(gateway), "dev", eth, "metric", "10" + eth[3:])


def only_gains_addresses(old: Port, new: Port) -> bool:
    return old[:3] == new[:3] and set(old.addresses) < set(new.addresses)


def extend(port: Port) -> None:
    """Add to an interface without plugging it anew, which would cost an amphora its VIPs."""
    guest = f"{REGION}-{port.server}"
    links = json.loads(run("ip", "-n", guest, "-json", "link"))
    add_addresses(guest, next(link["ifname"] for link in links if link.get("address") == port.mac), port)


def plug(name: str, port: Port) -> None:
    host, guest, tap = f"{REGION}-{port.host}", f"{REGION}-{port.server}", "tap" + name[:11]
    is_new = not os.path.exists("/run/netns/" + guest)
    if is_new:
        run("ip", "netns", "add", guest)
        run("ip", "-n", guest, "link", "set", "lo", "up")
        run("ip", "netns", "exec", guest, "sysctl", "-qw", "net.ipv4.ip_forward=1")
    taken = {link["ifname"] for link in json.loads(run("ip", "-n", guest, "-json", "link"))}
    eth = next(e for n in itertools.count() if (e := f"eth{n}") not in taken)
    run("ip", "-n", host, "link", "add", tap, "up", "type", "veth",
        "peer", "name", eth, "address", port.mac, "mtu", MTU, "netns", guest)
    run("ip", "netns", "exec", guest, "ethtool", "-K", eth, "tx", "off")
    run("ip", "-n", guest, "link", "set", eth, "up")
    add_addresses(guest, eth, port)
    vsctl(port, "add-port", "br-int", tap, "--", "set", "Interface", tap, "external_ids:iface-id=" + name)
    if is_new:
        link(guest, next(numbers))
    for address in port.addresses:
        if address.ip in PRIVATE:
            run("ip", "-n", REGION, "route", "replace", str(address.ip), "via", link_address(guest))
    (PLUGGED / port.server).touch()
    print("plugged", name, eth, port)


def unplug(name: str, port: Port) -> None:
    tap = "tap" + name[:11]
    vsctl(port, "--if-exists", "del-port", tap)
    subprocess.run(["ip", "-n", f"{REGION}-{port.host}", "link", "delete", tap], check=False)
    print("unplugged", name)


def destroy(server: str) -> None:
    (PLUGGED / server).unlink()
    for pid in run("ip", "netns", "pids", f"{REGION}-{server}").split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    run("ip", "netns", "delete", f"{REGION}-{server}")


def stopped_servers(nova: pymysql.Connection) -> set[str]:
    with nova.cursor() as cursor:
        cursor.execute("SELECT uuid FROM instances WHERE deleted = 0 AND vm_state = 'stopped'")
        return {server for (server,) in cursor.fetchall()}


def main() -> None:
    PLUGGED.mkdir(exist_ok=True)
    have: dict[str, Port] = {}
    stopped: set[str] = set()
    nova = pymysql.connect(host="127.0.0.1", port=int(os.environ["DB_PORT"]), user="lab", password="lab",
                           database=REGION + "_nova", autocommit=True)
    while True:
        want = wanted()
        for name in [n for n in have if n in want and only_gains_addresses(have[n], want[n])]:
            extend(want[name])
            have[name] = want[name]
        for name in [n for n in have if have[n] != want.get(n)]:
            unplug(name, have.pop(name))
        for name in want.keys() - have.keys():
            plug(name, want[name])
            have[name] = want[name]
        for server in set(os.listdir(PLUGGED)) - {port.server for port in want.values()}:
            destroy(server)
        were_stopped, stopped = stopped, stopped_servers(nova)
        for server in (were_stopped ^ stopped) & set(os.listdir(PLUGGED)):
            subprocess.run([os.environ["LAB"], "kill" if server in stopped else "revive", REGION, server], check=False)
        time.sleep(1)


main()
