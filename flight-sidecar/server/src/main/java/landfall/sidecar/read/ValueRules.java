package landfall.sidecar.read;

/**
 * What is particular to the values that a dialect's driver returns.
 *
 * @param plainGetters only {@code getObject} and {@code getString} are known to work
 * @param quotedLabels a result's labels may come wrapped in quotes
 * @param utcTimestamps every timestamp is in UTC, whichever JDBC type it is reported as
 * @param unsignedIntegers integers may be unsigned, and {@code isSigned} tells
 * @param faithfulStrings {@code getString} gives times and arrays as the source spells them
 * @param impossibleDates a date may be like 2020-00-15, which {@code getObject} would roll over
 * @param postgresWire {@code getBytes} gives a cell as PostgreSQL sent it
 */
public record ValueRules(
    boolean plainGetters,
    boolean quotedLabels,
    boolean utcTimestamps,
    boolean unsignedIntegers,
    boolean faithfulStrings,
    boolean impossibleDates,
    boolean postgresWire) {

  public static ValueRules compass() {
    return new ValueRules(true, true, true, false, false, false, false);
  }

  public static ValueRules postgresql() {
    return new ValueRules(false, false, false, false, true, false, true);
  }

  public static ValueRules mariadb() {
    return new ValueRules(false, false, false, true, true, true, false);
  }

  public static ValueRules generic() {
    return new ValueRules(false, false, false, true, false, false, false);
  }
}
