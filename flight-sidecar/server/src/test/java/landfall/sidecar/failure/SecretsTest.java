package landfall.sidecar.failure;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SecretsTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          jdbc:postgresql://db/erp?user=u&password=p%40ss-one      | p@ss-one
          jdbc:mysql://u:pass-two@db/erp                           | pass-two
          jdbc:sqlserver://db;user=u;PWD=100%-three;encrypt=true   | 100%-three
          jdbc:oracle:thin:scott/pass-four@db:1521/erp             | pass-four
          jdbc:infordatalake://T_1?ionApiCredentials=five-five     | five-five
          jdbc:db2://db:50000/erp:password=pass-six;               | pass-six
          """)
  void aUrlsCredentialIsMaskedInTheUrlAndAlone(String url, String secret) {
    Secrets.addFromUrl(url);
    assertThat(Secrets.scrub("cannot open " + url + " as " + secret))
        .startsWith("cannot open jdbc:")
        .endsWith(" as ***")
        .doesNotContain(secret.substring(secret.length() - 4));
  }

  @Test
  void aShortSecretIsMaskedOnlyWhereItStandsAlone() {
    Secrets.add("qz");
    assertThat(Secrets.scrub("'qz' in aqzb")).isEqualTo("'***' in aqzb");
  }
}
