// java -cp onnxruntime.jar Application.java MODEL [webgpu]: five runs, after an error from WebGPU that is ignored.

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.util.Map;

public class Application {
  public static void main(String[] arguments) throws OrtException {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    OrtSession.SessionOptions options = new OrtSession.SessionOptions();
    try {
      if (arguments.length > 1) options.addWebGPU(Map.of());
    } catch (OrtException error) {
      System.out.println("no WebGPU");
    }
    options.addCPU(true);
    try (OrtSession session = environment.createSession(arguments[0], options)) {
      for (int i = 0; i < 5; ++i) session.run(Map.of("x", OnnxTensor.createTensor(environment, new float[1][32]))).close();
    }
    System.out.println("done");
  }
}
