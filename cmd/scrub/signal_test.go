package main

import (
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnEchoedSignalDoesNotCutTheAnswerOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals, cancelled, exited := make(chan os.Signal), false, false
		go func() {
			awaitTwo(signals, func() { cancelled = true })
			exited = true
		}()
		signals <- os.Interrupt
		signals <- os.Interrupt
		if synctest.Wait(); !cancelled || exited {
			t.Fatalf("after a signal and its echo, cancelled is %v and exited %v", cancelled, exited)
		}
		time.Sleep(time.Second)
		signals <- os.Interrupt
		if synctest.Wait(); !exited {
			t.Error("a second Ctrl-C did not end the process")
		}
	})
}
