package main

import "testing"

func TestOnlyDialableAddressesAreAdvertised(t *testing.T) {
	for addr, ok := range map[string]bool{
		"127.0.0.1:7401": true, "collector-0.example:7401": true, "[::1]:7401": true,
		"0.0.0.0:7401": false, "[::]:7401": false, ":7401": false, "collector-0.example": false,
	} {
		if err := checkAdvertised(addr); (err == nil) != ok {
			t.Errorf("%s: %v", addr, err)
		}
	}
}
