"""The real SDK, exporting over OTLP to a receiver on loopback."""

import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

JOBS = """
    def order(ctx):
        ctx.enqueue("shop:receipt", retries=0)

    def receipt():
        raise ValueError("no printer")
"""


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.spans, self.metrics = [], []
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}"}

    def span(self, name, job):
        (found,) = [each for each in self.spans if each.name == name and job_of(each) == job]
        return found

    def totals(self):
        totals = Counter()
        for metric in self.metrics:
            totals[metric.name] += sum(point.as_int for point in metric.sum.data_points)
            totals[metric.name] += sum(point.count for point in metric.histogram.data_points)
        return totals


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/traces":
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                self.server.spans += [span for scope in resource.scope_spans for span in scope.spans]
        else:
            for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                self.server.metrics += [
                    metric for scope in resource.scope_metrics for metric in scope.metrics
                ]
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def job_of(span):
    return next(each.value.int_value for each in span.attributes if each.key == "nexjob.job.id")


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_one_trace_runs_from_the_enqueuer_through_the_job_to_its_follow_up(project, receiver):
    project.write("shop.py", JOBS)
    order = project.enqueue("shop:order", env=receiver.env)
    foreign = project.client.enqueue("shop:refund")
    late = project.client.enqueue("shop:order", deadline=0.05, queue="unserved")
    project.burst(env=receiver.env)

    (receipt,) = project.client.list(name="shop:receipt")
    enqueued, ran = receiver.span("nexjob.enqueue", order), receiver.span("nexjob.execute", order)
    followed = receiver.span("nexjob.execute", receipt.id)
    assert enqueued.trace_id == ran.trace_id == followed.trace_id
    assert (ran.parent_span_id, followed.parent_span_id) == (enqueued.span_id, ran.span_id)
    assert (followed.status.code, followed.status.message) == (Status.STATUS_CODE_ERROR, receipt.error)
    assert receiver.span("nexjob.foreign_job", foreign).status.code == Status.STATUS_CODE_UNSET
    assert project.client.get(late).state == "expired"
    assert receiver.totals() == {
        "nexjob.jobs.enqueued": 2,
        "nexjob.jobs.succeeded": 1,
        "nexjob.jobs.failed": 1,
        "nexjob.jobs.expired": 1,
        "nexjob.job.duration": 2,
    }


def run_python(project, code):
    done = subprocess.run(
        [sys.executable, "-c", code], env=project.env, cwd=project.folder, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def test_a_job_joins_the_trace_of_a_program_that_has_its_own_sdk(sqlite_project):
    trace_id = run_python(
        sqlite_project,
        """if True:
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from nexjob_cli import Client

        trace.set_tracer_provider(TracerProvider())
        with trace.get_tracer("shop").start_as_current_span("checkout") as span:
            Client().enqueue("shop:order", context={"tenant": "acme"})
        print(f"{span.get_span_context().trace_id:032x}")
        """,
    )
    (job,) = sqlite_project.client.list()
    assert job.context["tenant"] == "acme"
    assert job.context["traceparent"].split("-")[1] == trace_id


def test_nothing_is_loaded_or_stored_when_telemetry_is_off(sqlite_project):
    code = "import sys, nexjob_cli as n; n.Client().enqueue('m:f'); print('opentelemetry' in sys.modules)"
    assert run_python(sqlite_project, code) == "False"
    assert sqlite_project.client.list()[0].context == {}
