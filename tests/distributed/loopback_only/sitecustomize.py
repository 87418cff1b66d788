"""While $OUTSIDE_CONTACTS names a file, stops each look-up or connection beyond loopback, and notes it there.

Each Python with this folder on its path runs this as it starts, so it holds in all of Ray's Python processes.
"""

import ipaddress
import os
import sys
from pathlib import Path

LOOK_UPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
WITH_ADDRESS = {"socket.connect": 1, "socket.sendto": 1, "socket.sendmsg": 1, "socket.getnameinfo": 0}


def is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in (None, "", "localhost")


def stop_outside_contacts(event, arguments):
    if event in LOOK_UPS:
        host = arguments[0]
    elif event in WITH_ADDRESS and isinstance(address := arguments[WITH_ADDRESS[event]], tuple):  # not a Unix socket
        host = address[0]
    else:
        return
    if (record := os.environ.get("OUTSIDE_CONTACTS")) and not is_loopback(host):
        with Path(record).open("a") as file:
            print(event, host, "from", sys.argv[0], file=file)
        raise PermissionError(f"The tests stay on this machine, and {host} is not its loopback address.")


sys.addaudithook(stop_outside_contacts)
