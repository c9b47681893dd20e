"""Creates a container on an Azurite that is starting: azure_container.py ENDPOINT KEY NAME."""

import base64
import email.utils
import hmac
import http.client
import sys
import time
import urllib.parse


def create(endpoint: str, key: str, name: str) -> None:
    url = urllib.parse.urlsplit(endpoint)
    account, path = url.path.strip("/"), f"{url.path}/{name}"
    headers = {"x-ms-date": email.utils.formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
    # Eleven standard headers, none of which is sent, come between the method and Azure's own.
    lines = ["PUT", *[""] * 11, *map(":".join, headers.items()), f"/{account}{path}"]
    signed = "\n".join([*lines, "restype:container"]).encode()
    signature = base64.b64encode(hmac.digest(base64.b64decode(key), signed, "sha256")).decode()
    headers["authorization"] = f"SharedKey {account}:{signature}"
    connection = http.client.HTTPConnection(url.netloc)
    connection.request("PUT", f"{path}?restype=container", headers=headers)
    if (status := connection.getresponse().status) != 201:
        sys.exit(f"Azurite answered {status}")


if __name__ == "__main__":
    for _ in range(600):
        try:
            create(*sys.argv[1:4])
            break
        except ConnectionError:
            time.sleep(0.2)
    else:
        sys.exit("Azurite did not start")
