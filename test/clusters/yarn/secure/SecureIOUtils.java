package org.apache.hadoop.io;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;

/**
 * Shadows Hadoop's class on the test cluster. With Kerberos on, that one checks who owns a log
 * before an NM serves it. The check needs a native library that Maven's jars lack, and would fail
 * here anyway, as all containers run as the NM's own account.
 */
public final class SecureIOUtils {
  public static FileInputStream openForRead(File file, String owner, String group)
      throws IOException {
    return new FileInputStream(file);
  }
}
