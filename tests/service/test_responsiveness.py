import threading

from betaline.operations import training_rows


def test_fits_in_progress_hold_up_neither_health_nor_predictions(start, data, monkeypatch):
    api = start(concurrent_fits=1)
    model = api.fit("ols", "amount ~ a", data)
    entered, release, fit = threading.Event(), threading.Event(), training_rows.fit

    def held(*arguments, **options):
        entered.set()
        release.wait(60)
        return fit(*arguments, **options)

    monkeypatch.setattr(training_rows, "fit", held)
    fitting = threading.Thread(target=api.fit, args=("ols", "amount ~ a", data))
    fitting.start()
    entered.wait(60)
    answers = api.get("/readyz")["status"], len(api.predict(model, {"a": [5]})["predictions"]), fitting.is_alive()
    release.set()
    fitting.join()
    assert answers == ("ok", 1, True)
