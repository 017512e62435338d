import java.io.FileReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import weka.classifiers.trees.J48;
import weka.core.Instances;

/** Arguments: a number of fits, then ARFF files whose first half trains. A line out for each. */
public class J48Runner {
    public static void main(String[] args) throws Exception {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        for (int file = 1; file < args.length; file++) {
            Instances all = new Instances(new FileReader(args[file]));
            all.setClassIndex(all.numAttributes() - 1);
            int half = all.numInstances() / 2;
            Instances train = new Instances(all, 0, half);
            J48 tree = new J48();
            long least = Long.MAX_VALUE;
            for (int fit = 0; fit < Integer.parseInt(args[0]); fit++) {
                long start = clock.getCurrentThreadCpuTime();
                tree.buildClassifier(train);
                least = Math.min(least, clock.getCurrentThreadCpuTime() - start);
            }
            StringBuilder line = new StringBuilder(least + " " + (int) tree.measureTreeSize());
            for (int row = half; row < all.numInstances(); row++) {
                line.append(" " + (int) tree.classifyInstance(all.instance(row)));
            }
            System.out.println(line);
        }
    }
}
