"""Let several regions run the ovn provider on one machine.

The provider reports to the driver agent at fixed paths under /var/run, whatever [driver_agent] says.
Nothing else about it is changed.
"""
from octavia_lib.api.drivers.driver_lib import DriverLibrary
from oslo_config import cfg


def use_configured_sockets() -> None:
    stock = DriverLibrary.__init__

    def init(self: DriverLibrary) -> None:
        paths = cfg.CONF.driver_agent
        stock(self, paths.status_socket_path, paths.stats_socket_path, paths.get_socket_path)

    DriverLibrary.__init__ = init


def agent() -> None:
    from octavia.cmd import driver_agent

    use_configured_sockets()
    driver_agent.main()
