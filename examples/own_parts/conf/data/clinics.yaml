# Invented patients at four clinics
_target_: my_data.clinics
patients: 500
