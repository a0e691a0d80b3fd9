package landfall.sidecar.flight;

import com.google.common.base.Ascii;
import landfall.proto.v1.Ticket;
import landfall.sidecar.admission.Gate;
import landfall.sidecar.session.Lender;
import org.apache.arrow.flight.Action;
import org.apache.arrow.flight.ActionType;
import org.apache.arrow.flight.NoOpFlightProducer;
import org.apache.arrow.flight.Result;

/** Routes each Flight call to what serves it. */
public final class SidecarProducer extends NoOpFlightProducer {
  private final Gate gate;
  private final Actions actions;
  private final TableStreams tables;
  private final Pump.Settings pumping;

  public SidecarProducer(Gate gate, Actions actions, Lender lender, Pump.Settings pumping) {
    this.gate = gate;
    this.actions = actions;
    this.tables = new TableStreams(lender);
    this.pumping = pumping;
  }

  @Override
  public void getStream(
      CallContext context, org.apache.arrow.flight.Ticket ticket, ServerStreamListener listener) {
    var exchange = new Exchange(gate, context, "a stream");
    var pump = new Pump(pumping, listener);
    exchange.serve(
        () -> tables.stream(exchange, Actions.parse(Ticket.parser(), ticket.getBytes()), pump),
        pump::complete,
        pump::fail);
  }

  @Override
  public void doAction(CallContext context, Action action, StreamListener<Result> listener) {
    var exchange =
        new Exchange(gate, context, "action " + Ascii.truncate(action.getType(), 40, ""));
    exchange.serve(
        () ->
            actions
                .named(action.getType())
                .handle(
                    exchange,
                    action.getBody(),
                    result -> listener.onNext(new Result(result.toByteArray()))),
        listener::onCompleted,
        listener::onError);
  }

  @Override
  public void listActions(CallContext context, StreamListener<ActionType> listener) {
    actions.types().forEach(listener::onNext);
    listener.onCompleted();
  }
}
