/** Something with a contended monitor: three tellers wait while an auditor holds the ledger. */
public class Bank {
    static class Ledger {
        long balance;

        synchronized void deposit() {
            balance++;
        }

        synchronized void audit() {
            pause(40);
        }
    }

    static void pause(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    static void repeat(Runnable work) {
        new Thread(() -> {
            for (int i = 0; i < 200; i++) {
                work.run();
                pause(10);
            }
        }).start();
    }

    public static void main(String[] arguments) {
        Ledger ledger = new Ledger();
        repeat(ledger::audit);
        for (int i = 0; i < 3; i++)
            repeat(ledger::deposit);
    }
}
