"""Running tests/programs/hazards, whose bugs each come with their cure."""


def play(hosts, hazard, *words, env=None):
    """Returns what the server and the client have printed."""
    server_host, client_host = hosts
    arguments = (server_host.address, hazard, *words)
    server = server_host.start("hazards", "server", *arguments, env=env).wait_for("listening")
    client = client_host.start("hazards", "client", *arguments, env=env)
    for end in (client, server):
        end.finish(status=None)
    assert client.status == server.status == 0, f"{client}\n{server}"
    return server.stdout + client.stdout


def with_options(hosts, *options):
    """Brings the devices up with these options, on one host or on two."""
    for host in dict.fromkeys(hosts):
        host.up(*options)
    return hosts
