"""Write the example files beside this script. All of the data is synthetic, and seeded."""

import csv
from pathlib import Path

import numpy as np

random = np.random.default_rng(7)


def write(name: str, columns: dict[str, np.ndarray]) -> None:
    with Path(__file__).with_name(name).open("w", newline="", encoding="utf-8") as file:
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        csv.writer(file, lineterminator="\n").writerows([columns, *rows])


def flats(count: int = 200) -> None:
    area, age = random.integers(25, 130, count), random.integers(0, 90, count)
    district = random.choice(3, count)
    rent = 210 + 9.5 * area - 1.4 * age + np.array([260, 0, -70])[district] + random.normal(0, 65, count)
    names = np.array(["centre", "north", "south"])
    write("flats.csv", {"area": area, "age": age, "district": names[district], "rent": rent.round().astype(int)})


def loans(count: int = 400) -> None:
    income, debt = random.lognormal(3.8, 0.35, count).round(1), random.beta(2, 4, count).round(2)
    risk = 1.5 - 1.3 * np.log(income) + 6.5 * debt
    default = np.where(risk + random.logistic(size=count) > 0, "yes", "no")
    grade = np.array(["A", "B", "C"])[np.digitize(risk + random.logistic(size=count) * 0.7, [-2, -0.5])]
    write("loans.csv", {"income": income, "debt_ratio": debt, "grade": grade, "default": default})


def claims(count: int = 300) -> None:
    age, years = random.integers(18, 80, count), random.uniform(0.5, 8, count).round(1)
    urban = random.random(count) < 0.5
    counts = random.poisson(years * np.exp(-0.2 - 0.018 * age + 0.45 * urban))
    write("claims.csv", {"age": age, "region": np.where(urban, "urban", "rural"), "years": years, "claims": counts})


def markets() -> None:
    dates = np.arange("2024-01-02", "2026-01-01", dtype="datetime64[D]")
    dates = dates[np.is_busday(dates)]
    factors = random.normal([0.04, 0, 0], [1.0, 0.5, 0.6], (len(dates), 3)).round(2)
    loadings = {"ACME": [1.3, 0.6, -0.3], "BOLT": [0.9, -0.2, 0.7], "CORN": [0.5, 0.1, 0.2]}
    returns = {name: factors @ weights + random.normal(0, 0.9, len(dates)) for name, weights in loadings.items()}
    returns["INDEX"] = factors[:, 0]
    prices = {name: (100 * np.cumprod(1 + (values + 0.02) / 100)).round(3) for name, values in returns.items()}
    write("prices.csv", {"date": dates, **prices})
    named = dict(zip(["Mkt-RF", "SMB", "HML"], factors.T, strict=True))
    write("factors.csv", {"date": dates, **named, "RF": np.full(len(dates), 0.02)})


def policies(count: int = 600) -> None:
    """Drivers and brokers differ in ways that no column shows, so the claims are overdispersed and clustered."""
    age = random.integers(18, 80, count)
    urban = random.random(count) < 0.5
    broker = random.integers(1, 31, count)
    years = random.uniform(0.5, 5, count).round(1)
    unseen = random.gamma(1.2, 1 / 1.2, count) * random.lognormal(0, 0.3, 31)[broker]
    counts = random.poisson(years * unseen * np.exp(-0.1 - 0.018 * age + 0.45 * urban))
    cost = random.gamma(2 * counts, np.exp(7.4 - 0.006 * age - 0.2 * urban) / 2).round().astype(int)
    region = np.where(urban, "urban", "rural")
    write(
        "policies.csv", {"age": age, "region": region, "broker": broker, "years": years, "claims": counts, "cost": cost}
    )


def with_gaps(values: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
    return np.where(is_missing, "", values.astype(str))


def applications(count: int = 6000) -> None:
    """Those of 2025 have no outcome yet, carry more debt, and include a purpose that no earlier year has."""
    year = np.repeat([2022, 2023, 2024, 2025], count // 4)
    is_new = year == 2025
    age = random.integers(19, 76, count)
    income = random.lognormal(3.7, 0.45, count).round().astype(int)
    hides_income = random.random(count) < 0.08
    debt = random.beta(np.where(is_new, 2.9, 2), 4.5).round(2)
    home = random.choice(["owned", "rented", "family"], count, p=[0.45, 0.42, 0.13])
    purposes = ["car", "home", "debt", "study", "boat", "wedding", "medical"]
    purpose = random.choice(purposes, count, p=[0.39, 0.3, 0.2, 0.09, 0.005, 0.008, 0.007])
    purpose = np.where(is_new & (random.random(count) < 0.04), "solar", purpose)
    risk = -1.3 - np.log(income) + 4 * debt + 2.2 * np.exp((19 - age) / 12) + 1.1 * hides_income
    risk += 0.8 * (home == "rented") + 1.0 * (purpose == "debt")
    default = np.where(risk + random.logistic(size=count) > 0, "yes", "no")
    columns = {
        "id": np.arange(1, count + 1),
        "year": year,
        "age": age,
        "income": with_gaps(income, hides_income),
        "debt_ratio": debt,
        "home": with_gaps(home, random.random(count) < 0.03),
        "purpose": purpose,
        "default": with_gaps(default, is_new),
    }
    write("applications.csv", columns)
    # A downturn hits the loans of 2025, and those of home owners most. Its draws leave the later files' as they are.
    later_risk = risk + 0.5 + 1.6 * (home == "owned") + np.random.default_rng(8).logistic(size=count)
    write("outcomes.csv", {"id": columns["id"][is_new], "default": np.where(later_risk > 0, "yes", "no")[is_new]})


def motor(count: int = 7500) -> None:
    """A year of one motor policy in each row, with its number of claims and their total cost."""
    exposure = np.minimum(random.uniform(0.1, 2, count), 1).round(2)
    driver_age = random.integers(18, 86, count)
    car_age = random.integers(0, 21, count)
    region = random.choice(["city", "coast", "hills"], count, p=[0.45, 0.35, 0.2])
    bodies = ["hatch", "saloon", "suv", "van", "coupe", "camper", "pickup"]
    body = random.choice(bodies, count, p=[0.4, 0.27, 0.22, 0.09, 0.008, 0.005, 0.007])
    age_effect = 1.2 * np.exp((18 - driver_age) / 8) + 0.03 * np.maximum(driver_age - 68, 0)
    counts = random.poisson(exposure * np.exp(-1.8 + age_effect + 0.4 * (region == "city") + 0.3 * (body == "van")))
    mean_cost = 2200 * np.exp(-0.04 * car_age + 0.35 * (body == "suv"))
    columns = {
        "policy": np.arange(1, count + 1),
        "year": np.repeat([2023, 2024, 2025], count // 3),
        "exposure": exposure,
        "driver_age": driver_age,
        "car_age": with_gaps(car_age, random.random(count) < 0.06),
        "region": with_gaps(region, random.random(count) < 0.03),
        "body": body,
        "claims": counts,
        "cost": np.ceil(random.gamma(2 * counts, mean_cost / 2)).astype(int),
    }
    write("motor.csv", columns)


for make in (flats, loans, claims, markets, policies, applications, motor):
    make()
