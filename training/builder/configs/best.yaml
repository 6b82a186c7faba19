# The shipped weights were trained with the defaults, which training/builder/settings.py gives and explains.
# To start your own, copy this file and add what differs, as collabuilder.yaml does.
version: 1
job: builder
settings: {}
