# Every site is honest
name: none
