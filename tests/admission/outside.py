"""A stock Flight client."""

import pyarrow as pa
import pyarrow.flight as flight

ERRORS = (flight.FlightError, pa.ArrowException)


def open_stream(sidecar, table):
    client = flight.connect(sidecar.url)
    info = client.get_flight_info(flight.FlightDescriptor.for_path(table))
    return client.do_get(info.endpoints[0].ticket)
